apiVersion: v1
kind: ConfigMap
metadata: {name: order, labels: {checked: "true"}}
data: {do: describe}
