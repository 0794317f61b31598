import './oldest.js';
import '../e2e/placing.test.js';
