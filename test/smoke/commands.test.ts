import './oldest.js';
import '../e2e/commands.test.js';
