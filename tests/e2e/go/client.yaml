# What each step of each row in tests/go/operator/internal/conformance gives.
#
#   {ok: VALUE}               Its value has these members, and may have more. A null one is absent.
#   {error: [CLASS, PHRASE]}  Of the tests such as IsNotFound, only this one holds, and the message has the phrase.

get:
  cached absent: {error: [NotFound, 'Fruit.orchard.example.com "absent" not found']}
  cached absent built-in: {error: [NotFound, 'ConfigMap "absent" not found']}
  cached after changing a copy: {ok: {kind: Fruit, spec: {color: red, tags: [sweet, crisp]}}}
  cached built-in: {ok: {kind: ConfigMap, binaryData: {a: "AP8="}}}
  cached empty name: {error: [NotFound, 'Fruit.orchard.example.com "" not found']}
  cached into a used object: {ok: {kind: Fruit, spec: {color: blue, tags: null}}}
  cached metadata: {ok: {kind: Fruit, metadata: {labels: {color: red}}, spec: null}}
  cached typed: {ok: {kind: Fruit, spec: {color: red, tags: [sweet, crisp]}}}
  cached unstructured: {ok: {kind: Fruit, spec: {color: red, tags: [sweet, crisp]}}}
  live absent: {error: [NotFound, 'fruits.orchard.example.com "absent" not found']}
  live absent built-in: {error: [NotFound, 'configmaps "absent" not found']}
  live built-in: {ok: {kind: null, binaryData: {a: "AP8="}}}
  live empty name: {error: [null, resource name may not be empty]}
  live into a used object: {ok: {kind: null, spec: {color: blue, tags: null}}}
  live metadata: {ok: {kind: Fruit, metadata: {labels: {color: red}}, spec: null}}
  live typed: {ok: {kind: null, spec: {color: red, tags: [sweet, crisp]}}}
  live unstructured: {ok: {kind: Fruit, spec: {color: red, tags: [sweet, crisp]}}}

list:
  all: {ok: [apple, cherry, lime, plum]}
  cached metadata items: {ok: [{kind: Fruit, metadata: {labels: {color: green}}, spec: null}]}
  cached typed items: {ok: [{kind: Fruit, spec: {color: green, tags: [sour]}}]}
  cached unstructured items: {ok: [{kind: Fruit, spec: {color: green, tags: [sour]}}]}
  continue: {error: [null, continue list option is not supported by the cache]}
  has labels: {ok: [apple, cherry, lime, plum]}
  labels: {ok: [apple, cherry]}
  limit: {ok: {continue: continue-not-supported, count: 2}}
  live metadata items: {ok: [{kind: Fruit, metadata: {labels: {color: green}}, spec: null}]}
  live typed items: {ok: [{kind: Fruit, spec: {color: green, tags: [sour]}}]}
  live unstructured items: {ok: [{kind: Fruit, spec: {color: green, tags: [sour]}}]}
  no match: {ok: null}
  selector: {ok: [lime, plum]}

indexes:
  all namespaces: {ok: [quince]}
  no match: {ok: null}
  not exact: {error: [null, non-exact field matches are not supported by the cache]}
  one: {ok: [apple, cherry]}
  several values: {ok: [apple]}
  two: {ok: [cherry]}
  unknown: {error: [null, "Index with name field:size does not exist"]}
  with labels: {ok: [lime]}

live-lists:
  by name: {ok: [lime]}
  labels: {ok: [apple, cherry]}
  pages: {ok: [[apple, cherry, lime], [plum]]}
  selectable field: {ok: [lime, plum]}
  unsupported field: {error: [BadRequest, "field label not supported: spec.size"]}

cluster-scoped:
  cached absent: {error: [NotFound, 'Namespace "absent" not found']}
  cached get: {ok: {metadata: {name: NAMESPACE}}}
  cached get with a namespace: {ok: {metadata: {name: default}}}
  cached list: {ok: [default]}
  live absent: {error: [NotFound, 'namespaces "absent" not found']}
  live get: {ok: {metadata: {name: NAMESPACE}}}
  live get with a namespace: {ok: {metadata: {name: default}}}
  live list: {ok: [default]}

cache-selector:
  cached list: {ok: [selected]}
  hidden: {error: [NotFound, 'Secret "hidden" not found']}
  live list: {ok: [hidden, selected]}
  selected: {ok: {data: {a: "Yg=="}}}

unknown-kinds:
  absent group: {error: [NoMatch, 'no matches for kind "Ghost"']}
  absent kind: {error: [NoMatch, 'no matches for kind "Ghost" in version "orchard.example.com/v1"']}
  absent version: {error: [NoMatch, 'no matches for kind "Fruit" in version "orchard.example.com/v9"']}
  create in an absent group: {error: [NoMatch, 'no matches for kind "Ghost"']}
  create of what is not in the scheme: {error: [NotRegistered, no kind is registered]}
  no kind: {error: [null, "'Kind' is missing"]}
  not in the scheme: {error: [NotRegistered, no kind is registered]}

create:
  absent namespace: {error: [NotFound, 'namespaces "absent" not found']}
  already exists: {error: [AlreadyExists, already exists]}
  built-in: {ok: {data: {a: ""}}}
  dry run: {ok: {spec: {color: red}}}
  field owner: {error: [Conflict, 'conflict with "grower"']}
  generated name: {ok: true}
  invalid: {error: [Invalid, should be greater than or equal to 0]}
  invalid name: {error: [Invalid, RFC 1123]}
  metadata: {error: [null, cannot create using only metadata]}
  no name: {error: [Invalid, name or generateName is required]}
  no namespace: {error: [null, an empty namespace may not be set during creation]}
  stored: {ok: [apple, lax, lime, owned]}
  typed: {ok: {spec: {color: red, size: 9007199254740993, tags: ["é <&>"]}, status: null}}
  unknown field: {ok: {spec: {smell: null}}}
  "unknown field, strict": {error: [BadRequest, 'unknown field "spec.smell"']}
  unstructured: {ok: {spec: {size: 2}}}

update:
  conflict: {error: [Conflict, the object has been modified]}
  dry run: {ok: {spec: {color: green, size: 5}}}
  invalid: {error: [Invalid, should be greater than or equal to 0]}
  no change keeps the version: {ok: true}
  no resource version: {error: [Invalid, must be specified for an update]}
  not found: {error: [NotFound, 'fruits.orchard.example.com "absent" not found']}
  typed: {ok: {spec: {color: green, tags: null}, status: null}}
  "unconditional, with a new owner": {ok: {data: {new: "1", old: null}, metadata: {ownerReferences: [{name: apple, controller: true}]}}}
  unstructured: {ok: {spec: {size: 7}}}

patch:
  dry run: {ok: {spec: {color: green, size: 9, tags: [added]}}}
  empty: {ok: {spec: {color: green, size: 3}}}
  invalid: {error: [Invalid, should be greater than or equal to 0]}
  json: {ok: {spec: {color: green, size: 3, tags: [added]}}}
  "json, failed test": {error: [Invalid, the server rejected our request]}
  merge: {ok: {spec: {color: red, size: 2, tags: null}}}
  "merge, stale": {ok: {spec: {color: green, size: 3}}}
  metadata: {ok: {metadata: {labels: {color: pink}}, spec: null}}
  not found: {error: [NotFound, 'fruits.orchard.example.com "absent" not found']}
  optimistic lock: {ok: {spec: {color: red, size: 3}}}
  "optimistic lock, stale": {error: [Conflict, the object has been modified]}
  strategic: {ok: {a: old, b: new}}
  "strategic, custom kind": {error: [UnsupportedMediaType, unknown format]}
  strict: {ok: [Invalid]}
  unstructured: {ok: {spec: {color: green, size: 4, tags: [added]}}}

apply:
  by force: {ok: {data: {a: "2"}}}
  conflicts: {error: [Conflict, 'conflict with "one": .data.a']}
  creates: {ok: {data: {a: "1"}}}
  dry run: {ok: {data: {a: "3"}}}
  patch by force: {ok: {spec: {color: green, size: 1}}}
  patch conflicts: {error: [Conflict, 'conflict with "one": .spec.color']}
  patch creates: {ok: {spec: {color: red, size: 1}}}
  patch drops a field: {ok: {spec: {color: green, tags: [kept], size: null}}}
  patch typed: {ok: {spec: {color: green}}}
  unstructured: {ok: {spec: {color: blue}}}

delete:
  a namesake: {ok: gone}
  background: {ok: gone}
  dry run: {ok: {deleting: false, finalizers: null}}
  finalizer: {ok: {deleting: true, finalizers: [orchard.example.com/held]}}
  foreground: {ok: {deleting: true, finalizers: [foregroundDeletion]}}
  metadata: {ok: gone}
  not found: {error: [NotFound, 'fruits.orchard.example.com "apple" not found']}
  orphan: {ok: {deleting: true, finalizers: [orphan]}}
  right preconditions: {ok: gone}
  unstructured: {ok: gone}
  wrong uid: {error: [Conflict, UID in the precondition]}
  wrong version: {error: [Conflict, ResourceVersion in the precondition]}

delete-all-of:
  all: {ok: null}
  dry run: {ok: [apple, cherry, lime, plum]}
  fields: {ok: [plum]}
  labels: {ok: [lime, plum]}
  unsupported field: {error: [BadRequest, "field label not supported: spec.size"]}

status:
  apply: {ok: {spec: {color: red}, status: {taste: bitter}}}
  dry run: {ok: {spec: {color: red}, status: {taste: dry}}}
  get: {ok: {spec: {color: red}, status: {taste: sour}}}
  not found: {error: [NotFound, 'fruits.orchard.example.com "absent" not found']}
  patch: {ok: {spec: {color: red}, status: {taste: sour}}}
  update: {ok: {spec: {color: red}, status: {taste: sweet}}}
  "update, stale": {error: [Conflict, the object has been modified]}

subresources:
  access review: {ok: true}
  eviction: {ok: null}
  "eviction, not found": {error: [NotFound, 'pods "pod" not found']}
  get scale: {ok: {spec: {replicas: 1}}}
  patch scale: {ok: {spec: {replicas: 5}}}
  "scale, not found": {error: [NotFound, 'deployments.apps "absent" not found']}
  token: {ok: {parts: 3, spec: {audiences: [orchard]}}}
  update scale: {ok: {spec: {replicas: 3}}}
  "update scale, stale": {error: [Conflict, the object has been modified]}

mapper:
  kind for: {ok: "orchard.example.com/v1, Kind=Fruit"}
  "kind for, absent": {error: [NoMatch, "no matches for orchard.example.com/v1, Resource=ghosts"]}
  kind of an object: {ok: "orchard.example.com/v1, Kind=Fruit"}
  mapping: {ok: ["orchard.example.com/v1, Resource=fruits", namespace]}
  "mapping, absent": {error: [NoMatch, 'no matches for kind "Ghost"']}
  "mapping, any version": {ok: ["apps/v1, Resource=deployments", namespace]}
  "mapping, cluster-scoped": {ok: ["/v1, Resource=namespaces", root]}
  "mapping, second version": {ok: ["orchard.example.com/v2, Resource=trees", namespace]}
  namespaced: {ok: true}
  "namespaced, absent": {error: [NoMatch, 'no matches for kind "Ghost"']}
  "namespaced, cluster-scoped": {ok: false}
  resource for a singular: {ok: "orchard.example.com/v1, Resource=fruits"}

contexts:
  cancelled create: {ok: [Canceled]}
  cancelled get: {ok: [Canceled]}
  expired create: {ok: [DeadlineExceeded]}
  "stored, from goroutines": {ok: [a, b, c]}

clientset:
  apply: {ok: {metadata: {name: b}}}
  create: {ok: {metadata: {name: a}}}
  delete: {ok: null}
  delete collection: {ok: null}
  get: {ok: {data: {a: "1", b: "2"}}}
  list: {ok: [{metadata: {name: b}}]}
  not found: {error: [NotFound, 'configmaps "b" not found']}
  patch: {ok: {data: {a: "1", b: "2"}}}
  scale: {ok: {spec: {replicas: 1}}}
  update: {ok: {data: {a: "1"}}}
  "update, stale": {error: [Conflict, the object has been modified]}

dynamic:
  create: {ok: {spec: {color: red}}}
  delete: {ok: null}
  list: {ok: {kind: FruitList, items: [{spec: {color: red, size: 2}, status: {taste: sweet}}]}}
  not found: {error: [NotFound, 'fruits.orchard.example.com "apple" not found']}
  patch: {ok: {spec: {color: red, size: 2}, status: {taste: sweet}}}
  update status: {ok: {spec: {color: red}, status: {taste: sweet}}}

discovery:
  resources: {ok: {fruits: [Fruit, true], wakeups: [Wakeup, false]}}
  "resources, absent group": {ok: [NotFound]}
  "resources, v2": {ok: {trees: [Tree, true]}}
  version: {ok: {major: "1"}}

second-client:
  absent group: {error: [NoMatch, 'no matches for kind "Ghost"']}
  create: {ok: {spec: {color: red}}}
  dry-run client: {ok: null}
  get: {ok: {spec: {color: red}}}
  list: {ok: [apple, lime]}
  namespaced client: {ok: {metadata: {name: lime}}}
  not found: {error: [NotFound, 'configmaps "absent" not found']}

extremes:
  "get, no name": {error: [NotFound, not found]}
  "get, no namespace": {error: [NotFound, not found]}
  "large, cached": {ok: [true, true, true]}
  "large, live": {ok: [true, true, true]}
  "list, impossible label": {ok: 0}
  "list, kind not served": {ok: [NoMatch]}
