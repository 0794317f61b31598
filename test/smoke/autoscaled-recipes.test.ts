import './oldest.js';
import '../e2e/autoscaled-recipes.test.js';
