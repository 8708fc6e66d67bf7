apiVersion: v1
kind: ConfigMap
metadata: {name: installed}
data: {value: original}
