# Adds a volume of your own models, which every replica watches. It needs ReadWriteMany storage.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - volume.yaml

patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: pinnpoint
      spec:
        template:
          spec:
            containers:
              - name: service
                volumeMounts:
                  - {name: models, mountPath: /data/models, readOnly: true}
            volumes:
              - name: models
                persistentVolumeClaim: {claimName: pinnpoint-models}
