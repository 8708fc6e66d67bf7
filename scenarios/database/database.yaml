apiVersion: example.com/v1
kind: Database
metadata: {name: shop}
spec: {image: "busybox:1.37", replicas: 3}
