import './oldest.js';
import '../e2e/chart.test.js';
