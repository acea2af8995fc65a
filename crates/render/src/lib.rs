//! From paths to Kubernetes objects: directories, kustomize, Helm, Jinja and variables.
