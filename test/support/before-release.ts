/** The options of a slow case whose subject a quicker test covers too. `npm run test:release` runs it. */
export const BEFORE_RELEASE = { skip: !process.env.RELEASE_CHECKS && 'runs before a release' };
