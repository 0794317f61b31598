import { z } from 'zod';

/** One thing wrong with a document. */
export interface Fault {
  /** Such as `spec.placement.staticWeightList[1].weight`; empty for the document as a whole. */
  field: string;
  message: string;
  unknownField?: true;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const TYPE_NAMES: Record<string, string> = {
  int: 'a whole number',
  array: 'a list',
  object: 'an object',
  record: 'an object',
  boolean: 'true or false',
};

function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  switch (issue.code) {
    case 'invalid_type': {
      const quotable = issue.expected === 'string' && typeof issue.input !== 'object';
      return `must be ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}${quotable ? ' (put it in quotes)' : ''}`;
    }
    case 'invalid_value':
      return `must be one of: ${issue.values.map(String).join(', ')}`;
    case 'too_small':
      return typeof issue.input === 'number' ? `must be at least ${issue.minimum}` : 'must not be empty';
    case 'too_big':
      return typeof issue.input === 'number'
        ? `must be at most ${issue.maximum}`
        : `must have at most ${issue.maximum} ${issue.origin === 'string' ? 'characters' : 'items'}`;
    default:
      return undefined;
  }
}

/** For input from the network: listing a million faults would take seconds and gigabytes. */
export const FIRST_FAULT: z.core.ParseContextInternal<z.core.$ZodIssue> = { abortEarly: true };

/** Everything that keeps `value` from fitting `schema`. */
export function faultsOf(schema: z.ZodType, value: unknown, limits?: typeof FIRST_FAULT): Fault[] {
  const issues = schema.safeParse(value, { ...limits, error: plainMessage }).error?.issues ?? [];
  return issues.flatMap((issue): Fault[] =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => ({
          field: z.core.toDotPath([...issue.path, key]),
          message: 'is not a known field',
          unknownField: true,
        }))
      : [{ field: z.core.toDotPath(issue.path), message: issue.message }],
  );
}

const FAULTS_IN_A_LINE = 10;

export function describeFaults(faults: readonly Fault[]): string {
  const shown = faults.slice(0, FAULTS_IN_A_LINE).map(({ field, message }) => `${field} ${message}`.trim());
  if (faults.length > shown.length) shown.push(`and ${faults.length - shown.length} more`);
  return shown.join('; ');
}

export class ValidationError extends Error {
  constructor(readonly faults: readonly Fault[]) {
    super(describeFaults(faults));
  }
}

// Every event of every watch is validated, which takes half as long once the schema is compiled.
const compiled = new WeakMap<z.ZodType, z.ZodType>();

/** `schema.safeParse`, for what is read often. */
export function quickParse<T>(
  schema: z.ZodType<T>,
  value: unknown,
  limits?: typeof FIRST_FAULT,
): z.ZodSafeParseResult<T> {
  if (!compiled.has(schema)) compiled.set(schema, z.compile(schema));
  return (compiled.get(schema) as z.ZodType<T>).safeParse(value, limits);
}

/** Returns `value` as `schema` reads it, or throws a ValidationError. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, limits?: typeof FIRST_FAULT): T {
  const result = quickParse(schema, value, limits);
  if (result.success) return result.data;
  throw new ValidationError(faultsOf(schema, value, limits));
}

/** The API server drops null fields of a custom resource before it validates, so a bare `key:` means absent. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, field]) => (field === null ? [] : [[key, withoutNulls(field)]])),
  );
}
