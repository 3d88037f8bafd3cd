resources:
- bases/orchard.example.com_bells.yaml
- bases/orchard.example.com_chores.yaml
- bases/orchard.example.com_fruits.yaml
- bases/orchard.example.com_probes.yaml
- bases/orchard.example.com_ropes.yaml
- bases/orchard.example.com_trees.yaml
- bases/orchard.example.com_wakeups.yaml
patches:
- path: patches/webhook_in_trees.yaml
