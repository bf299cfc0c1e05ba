apiVersion: v1
kind: Secret
metadata:
  name: cronguard
stringData:
  store: redis://:change-me@redis:6379
