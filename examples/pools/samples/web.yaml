apiVersion: pools.example.com/v1
kind: Pool
metadata:
  name: web
spec:
  replicas: 2
  maintenance: tue 03:00
