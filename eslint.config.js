import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

// Each folder of src/ with the folders that it may import.
const layers = {
  api: [],
  kube: [],
  placement: ['api'],
  cluster: ['api', 'kube', 'placement'],
  reports: ['api', 'kube', 'placement', 'cluster'],
  extender: ['api', 'kube', 'placement', 'cluster'],
  controllers: ['api', 'kube', 'placement', 'cluster', 'reports'],
  metrics: ['kube', 'cluster', 'reports'],
};

export default defineConfig(
  { ignores: ['dist', '.tap'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    files: ['src/**', 'bench/**', 'scripts/**'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
    },
  },
  Object.entries(layers).map(([layer, allowed]) => ({
    files: [`src/${layer}/**`],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            {
              regex: `^\\.\\./(?!(${allowed.join('|')})/)`,
              message: 'Imports point one way; see docs/architecture.md.',
            },
          ],
        },
      ],
    },
  })),
);
