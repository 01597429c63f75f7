apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - robotsd.yaml
images:
  # Build the repository's Dockerfile, push it, and name it here.
  - name: robotsd
    newName: registry.example/robotsd
    newTag: latest
