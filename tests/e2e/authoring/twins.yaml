# Each case is an object for the fixture `twin`, with how its steps should go and what they should write.
- name: contested-condition
  kind: Split
  finalizers: [a.example/one]
  steps:
    - patchStatus: {conditions: [{type: Shared, status: "True"}]}
    - set: [status, {phase: Up, conditions: [{type: Shared, status: "False"}, {type: Other, status: "True"}]}]
    - label: mine
    - finalizers: []
    - save
  told: ok ok ok ok Conflict
  writes: [patch status, patch, patch status]
- name: owned-condition
  kind: Split
  steps:
    - patchStatus: {conditions: [{type: Own, status: "True"}, {type: Theirs, status: "True"}]}
    - set: [status, {conditions: [{type: Own, status: "False"}]}]
    - save
  told: ok ok ok
  writes: [patch status, patch status]
- name: every-step-of-a-save
  kind: Split
  finalizers: [a.example/one]
  steps: [finalizers: [a.example/two], set: [spec, {size: 2}], set: [status, {size: 1}], save, save]
  told: ok ok ok ok ok
  writes: [patch, patch, patch status, patch]
- name: another-writers-fields
  kind: Split
  steps: [patch: {spec: {theirs: 1}, metadata: {finalizers: [b.example/b]}}, set: [spec, {mine: 1}], finalizers: [a.example/a]]
  told: ok ok ok
  writes: [patch, patch, patch]
- name: locked
  kind: Split
  steps: [lock, label: one, save, patch: {spec: {theirs: 1}}, label: two, save]
  told: ok ok ok ok ok Conflict
  writes: [patch, patch]
- name: last-finalizer
  kind: Split
  finalizers: [a.example/one]
  steps: [delete, set: [status, {phase: Gone}], finalizers: [], save]
  told: ok ok ok ok
  writes: [delete, patch status, patch]
- name: saved-after-deletion
  kind: Split
  steps: [delete, label: late, save]
  told: ok ok NotFound
  writes: [delete]
- name: no-status-permission
  kind: Lock
  steps: [label: mine, set: [status, {phase: Up}], save, patchStatus: {phase: Up}]
  told: ok ok Forbidden Forbidden
  writes: []
- name: no-status-subresource
  kind: Whole
  steps: [label: mine, set: [status, {phase: Up}], save, patchStatus: {phase: Down}, patch: {status: {more: 1}}]
  told: ok ok ok NotFound ok
  writes: [patch, patch]
- name: status-in-a-plain-patch
  kind: Split
  steps: [patch: {status: {phase: Up}}, patch: {spec: {size: 1}, status: {phase: Up}}, patch: {spec: {size: 1}}]
  told: ok ok ok
  writes: [patch]
- name: the-same-apply
  kind: Split
  steps: [apply: {spec: {a: 1, b: 1}}, apply: {spec: {a: 1, b: 1}}, apply: {spec: {a: 1}}, apply: {spec: {a: 1}}]
  told: ok ok ok ok
  writes: [patch child, patch child]
- name: an-apply-with-an-ignored-status
  kind: Split
  steps: [apply: {spec: {a: 1}}, apply: {spec: {a: 1}, status: {a: 1}}]
  told: ok ok
  writes: [patch child]
- name: another-managers-apply
  kind: Split
  steps: [apply: {spec: {a: 1}}, applyAs: [other, {spec: {a: 1}}], applyAs: [other, {spec: {a: 1}}]]
  told: ok ok ok
  writes: [patch child, patch child]
- name: status-in-a-create-and-an-update
  kind: Lock
  steps: [create: {spec: {a: 1}, status: {a: 1}}, create: {}, update: {status: {a: 2}}, update: {spec: {a: 2}}]
  told: ok AlreadyExists ok ok
  writes: [create child, update child]
- name: status-of-a-whole-child
  kind: Whole
  steps: [create: {status: {a: 1}}, update: {status: {a: 2}}, update: {status: {a: 2}}]
  told: ok ok ok
  writes: [create child, update child]
