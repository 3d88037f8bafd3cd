apiVersion: orchard.example.com/v1
kind: Tree
metadata:
  name: apple
spec: {variety: apple, branches: 3, plot: north/3, timeZone: Asia/Tokyo}
