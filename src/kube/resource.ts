/** A kind of API object, and which of its objects are of interest. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** An install that lacks its CRD, or the right to list it, works without it. */
  optional?: true;
  /** The API server keeps no cache of it. So it sends no bookmarks, and a list reads every object from etcd. */
  uncached?: true;
  fieldSelector?: string;
  labelSelector?: string;
}

/** The URL path of a collection or, given a name, of one object. */
export function pathOf(resource: Resource, namespace?: string, name?: string): string {
  const root = resource.apiVersion.includes('/') ? '/apis' : '/api';
  const scope = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${root}/${resource.apiVersion}${scope}/${resource.plural}${name ? `/${encodeURIComponent(name)}` : ''}`;
}
