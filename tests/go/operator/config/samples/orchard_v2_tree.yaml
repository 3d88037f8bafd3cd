apiVersion: orchard.example.com/v2
kind: Tree
metadata:
  name: pear
spec:
  variety: pear
  plot: {field: south, row: "7"}
