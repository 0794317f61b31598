import { writeFileSync } from 'node:fs';
import { crdFiles, FOLDER } from './definitions.js';

for (const [name, text] of crdFiles()) writeFileSync(`${FOLDER}/${name}`, text);
