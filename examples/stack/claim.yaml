apiVersion: example.moorline.dev/v1
kind: Site
metadata:
  name: blog
spec:
  page: <h1>Hello</h1>
  replicas: 2
  exposed: true
