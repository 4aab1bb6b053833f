apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: pinnpoint-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
