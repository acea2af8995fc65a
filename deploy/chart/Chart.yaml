apiVersion: v2
name: moorline-sync
description: The daemon of moorline, which keeps a cluster in step with a git repository
type: application
version: 0.1.0
appVersion: "0.1.0"
