# One pass of the witness, with what the release answered. Each document is one call.
#
# `of` is APIVERSION/KIND. A save's `before` is `body`, and its `after` is that with `change` merged in. A string
# "$/ID/..." stands for that part of an earlier answer. An answer may have more members than `expect`, but none
# where `expect` has null.
id: create
call: cluster.create
of: v1/ConfigMap
body: {metadata: {name: a, labels: {size: small}}, data: {colour: red}}
options: {fieldManager: creator}
expect: {ok: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, managedFields: null}, data: {colour: red}}}
---
id: create-again
call: cluster.create
of: v1/ConfigMap
body: {metadata: {name: a}}
expect: {error: already-exists, details: {status: 409}}
---
id: create-other
call: cluster.create
of: v1/ConfigMap
body: {metadata: {name: b}, data: {colour: blue}}
expect: {ok: {metadata: {name: b}}}
---
id: create-malformed
call: cluster.create
of: v1/ConfigMap
body: {metadata: {name: c}, data: {"no spaces": x}}
expect: {error: invalid, details: {status: 422}}
---
id: get
call: cluster.get
of: v1/ConfigMap
name: a
expect: {ok: {apiVersion: v1, kind: ConfigMap, metadata: {managedFields: null}, data: {colour: red}}}
---
id: get-live
call: cluster.get
of: v1/ConfigMap
name: b
options: {live: true}
expect: {ok: {data: {colour: blue}}}
---
id: get-metadata
call: cluster.get
of: v1/ConfigMap
name: a
options: {live: true, metadataOnly: true}
expect: {ok: {kind: ConfigMap, metadata: {name: a}, data: null}}
---
id: get-absent
call: cluster.get
of: v1/ConfigMap
name: awaited
expect: {error: not-found}
---
id: get-ungranted
call: cluster.get
of: v1/ServiceAccount
name: r
expect: {error: forbidden}
---
id: get-other-namespace
call: cluster.get
of: v1/ConfigMap
name: a
namespace: default
expect: {error: forbidden}
---
id: get-unknown-option
call: cluster.get
of: v1/ConfigMap
name: a
options: {noSuchOption: true}
expect: {error: invalid}
---
id: list
call: cluster.list
of: v1/ConfigMap
expect: {ok: {items: [{metadata: {name: a}}, {metadata: {name: b}}], next: null}}
---
id: list-granted-namespaces
call: cluster.list
of: v1/ConfigMap
namespace: ""
expect: {ok: {items: [{metadata: {name: a}}, {metadata: {name: b}}], next: null}}
---
id: list-labels
call: cluster.list
of: v1/ConfigMap
options: {labelSelector: size=small}
expect: {ok: {items: [{metadata: {name: a}}], next: null}}
---
id: list-index
call: cluster.list
of: v1/ConfigMap
options: {index: {path: data.colour, value: blue}}
expect: {ok: {items: [{metadata: {name: b}}], next: null}}
---
id: list-first
call: cluster.list
of: v1/ConfigMap
options: {live: true, metadataOnly: true, limit: 1}
expect: {ok: {items: [{metadata: {name: a}, data: null}]}}
---
id: list-rest
call: cluster.list
of: v1/ConfigMap
options: {live: true, continue: $/list-first/ok/next}
expect: {ok: {items: [{metadata: {name: b}}], next: null}}
---
id: list-optional-kind
call: cluster.list
of: released.test.pintle.dev/v1/Absentee
expect: {ok: {items: [], next: null}}
---
id: merge
call: cluster.patch
of: v1/ConfigMap
name: a
type: merge
body: {data: {merged: done}}
options: {uid: $/get/ok/metadata/uid, resourceVersion: $/get/ok/metadata/resourceVersion}
expect: {ok: {data: {colour: red, merged: done}}}
---
id: merge-stale
call: cluster.patch
of: v1/ConfigMap
name: a
type: merge
body: {data: {merged: again}}
options: {resourceVersion: $/get/ok/metadata/resourceVersion}
expect: {error: conflict, details: {status: 409}}
---
id: merge-wrong-uid
call: cluster.patch
of: v1/ConfigMap
name: a
type: merge
body: {data: {merged: again}}
options: {uid: $/get-live/ok/metadata/uid}
expect: {error: conflict}
---
id: json-patch
call: cluster.patch
of: v1/ConfigMap
name: a
type: json
body: [{op: move, from: /data/merged, path: /data/moved}]
expect: {ok: {data: {merged: null, moved: done}}}
---
id: apply-contested
call: cluster.patch
of: v1/ConfigMap
name: a
type: apply
body: {data: {colour: green}}
expect: {error: conflict, details: {status: 409}}
---
id: apply-forced
call: cluster.patch
of: v1/ConfigMap
name: a
type: apply
body: {data: {colour: green}}
options: {force: true, fieldManager: applier}
expect: {ok: {data: {colour: green, moved: done}}}
---
id: save
call: cluster.save
of: v1/ConfigMap
body: $/get/ok
change: {data: {saved: once}}
expect: {ok: {data: {saved: once}}}
---
id: save-again
call: cluster.save
of: v1/ConfigMap
body: $/save/ok
change: {data: {saved: twice}}
options: {fieldManager: saver}
expect: {ok: {data: {saved: twice}}}
---
id: get-saved
call: cluster.get
of: v1/ConfigMap
name: a
expect: {ok: {data: {colour: green, moved: done, saved: twice}}}
---
id: get-probe
call: cluster.get
of: released.test.pintle.dev/v1/Probe
name: other
expect: {ok: {spec: {large: 9007199254740993}}}
---
id: patch-status
call: cluster.patch
of: released.test.pintle.dev/v1/Probe
name: other
type: merge
body: {status: {conditions: [{type: Ready, status: Unknown}]}}
options: {subresource: status}
expect: {ok: {status: {conditions: [{status: Unknown}]}}}
---
id: patch-unnamed
call: cluster.patch
of: released.test.pintle.dev/v1/Probe
name: script
type: merge
body: {spec: {team: a}}
expect: {error: forbidden}
---
id: save-locked
call: cluster.save
of: released.test.pintle.dev/v1/Probe
body: $/settings/stale
change: {spec: {team: a}}
options: {lock: true}
expect: {error: conflict}
---
id: save-contested-condition
call: cluster.save
of: released.test.pintle.dev/v1/Probe
body: $/settings/stale
change: {status: {conditions: [{type: Ready, status: "True"}]}}
expect: {error: conflict}
---
id: save-owned-condition
call: cluster.save
of: released.test.pintle.dev/v1/Probe
body: $/settings/stale
change: {status: {conditions: [{type: Ready, status: "True"}]}}
options: {ownedConditions: [Ready]}
expect: {ok: {status: {conditions: [{status: "True"}]}}}
---
id: delete-stale
call: cluster.delete
of: v1/ConfigMap
name: a
options: {resourceVersion: $/get/ok/metadata/resourceVersion}
expect: {error: conflict, details: {status: 409}}
---
id: delete
call: cluster.delete
of: v1/ConfigMap
name: b
options: {uid: $/get-live/ok/metadata/uid, propagationPolicy: Background}
expect: {ok: null, error: null}
---
id: get-deleted
call: cluster.get
of: v1/ConfigMap
name: b
expect: {error: not-found}
---
id: remote-create
call: remote-cluster.create
of: v1/ServiceAccount
secret: remote
dataKey: config
body: {metadata: {name: r}}
expect: {ok: {kind: ServiceAccount, metadata: {name: r}}}
---
id: remote-patch
call: remote-cluster.patch
of: v1/ServiceAccount
secret: remote
dataKey: config
name: r
type: merge
body: {metadata: {labels: {patched: done}}}
expect: {ok: {metadata: {labels: {patched: done}}}}
---
id: remote-save
call: remote-cluster.save
of: v1/ServiceAccount
secret: remote
dataKey: config
body: $/remote-create/ok
change: {metadata: {labels: {saved: done}}}
expect: {ok: {metadata: {labels: {saved: done}}}}
---
id: remote-get
call: remote-cluster.get
of: v1/ServiceAccount
secret: remote
dataKey: config
name: r
expect: {ok: {metadata: {labels: {patched: done, saved: done}}}}
---
id: remote-list
call: remote-cluster.list
of: v1/ServiceAccount
secret: remote
dataKey: config
options: {labelSelector: saved=done}
expect: {ok: {items: [{metadata: {name: r}}], next: null}}
---
id: remote-delete
call: remote-cluster.delete
of: v1/ServiceAccount
secret: remote
dataKey: config
name: r
expect: {ok: null, error: null}
---
id: remote-get-deleted
call: remote-cluster.get
of: v1/ServiceAccount
secret: remote
dataKey: config
name: r
expect: {error: not-found, details: {status: 404}}
---
id: remote-ungranted
call: remote-cluster.get
of: v1/ConfigMap
secret: remote
dataKey: config
name: a
expect: {error: forbidden}
---
id: remote-no-secret
call: remote-cluster.get
of: v1/ServiceAccount
secret: absent
dataKey: config
name: r
expect: {error: invalid}
---
id: http
call: http.send
method: PUT
origin: $/settings/origin
path: "/echo?a=b"
headers: {X-Question: asked}
body: [1, 2]
options: {caPem: $/settings/ca}
expect: {ok: {status: 418, headers: {x-answer: given}, body: {method: PUT, uri: "/echo?a=b", question: asked, body: [1, 2]}}}
---
id: http-redirect
call: http.send
method: GET
origin: $/settings/origin
path: /moved
options: {skipTlsVerify: true}
expect: {ok: {status: 302, headers: {location: /echo}}}
---
id: http-timeout
call: http.send
method: GET
origin: $/settings/origin
path: /never
options: {caPem: $/settings/ca, timeoutMs: 50}
expect: {error: unavailable}
---
id: http-ungranted
call: http.send
method: GET
origin: $/settings/otherOrigin
path: /
expect: {error: forbidden}
---
id: state-lock
call: state.lock
name: k
expect: {ok: null, error: null}
---
id: state-set
call: state.set
name: k
body: kept
lifetimeMs: 3600000
expect: {ok: null, error: null}
---
id: state-get
call: state.get
name: k
expect: {ok: kept}
---
id: state-remove
call: state.remove
name: k
expect: {ok: null, error: null}
---
id: state-get-removed
call: state.get
name: k
expect: {ok: null, error: null}
---
id: state-set-fleeting
call: state.set
name: k
body: kept
lifetimeMs: 0
expect: {ok: null, error: null}
---
id: state-get-expired
call: state.get
name: k
expect: {ok: null, error: null}
---
id: state-unlock
call: state.unlock
name: k
expect: {ok: null, error: null}
---
id: state-unlock-again
call: state.unlock
name: k
expect: {ok: null, error: null}
---
id: publish-as-controller
call: lookup.publish
name: k
body: 1
expect: {error: forbidden}
---
id: event
call: events.emit
type: normal
name: Noted
text: all is well
expect: {ok: null, error: null}
---
id: warning
call: events.emit
type: warning
name: Doubted
text: all is not well
expect: {ok: null, error: null}
---
id: log-debug
call: log.write
type: debug
text: said at debug
expect: {ok: null, error: null}
---
id: log-info
call: log.write
type: info
text: said at info
body: {count: 1}
expect: {ok: null, error: null}
---
id: log-warn
call: log.write
type: warn
text: said at warn
expect: {ok: null, error: null}
---
id: log-error
call: log.write
type: error
text: said at error
expect: {ok: null, error: null}
---
id: get-settings
call: settings.get
expect: {ok: {edition: 1}}
---
id: now
call: clock.now
expect: {error: null}
---
id: random
call: random.next
expect: {error: null}
---
id: random-again
call: random.next
expect: {error: null}
