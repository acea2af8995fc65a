# moorline rehearse -f examples/chart --set replicas=2
apiVersion: v2
name: notes
version: 0.1.0
description: A web server with a generated password and a migration hook
