apiVersion: apps/v1
kind: Deployment
metadata: {name: manager}
spec:
  selector: {matchLabels: {control-plane: controller-manager}}
  template:
    metadata: {labels: {control-plane: controller-manager}}
    spec:
      serviceAccountName: manager
      containers:
        - name: manager
          image: controller
          command: [/manager]
          args: [--leader-elect, --greeting=$(GREETING), --settings=/etc/deployed/settings.txt, --cert-dir=/certs]
          env:
            - {name: GREETING, value: hello}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports: [{name: webhooks, containerPort: 9443}]
          volumeMounts:
            - {name: settings, mountPath: /etc/deployed}
            - {name: certs, mountPath: /certs}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: certs, secret: {secretName: serving-cert}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving-cert}
spec: {secretName: serving-cert}
