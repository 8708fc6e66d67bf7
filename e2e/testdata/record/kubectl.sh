# A session as it might stand in a bug report. It ends with an exit code of its own.
set -e
kubectl apply -f - <<END
apiVersion: kubeflow.org/v1
kind: Notebook
metadata: {name: lab}
spec: {template: {spec: {containers: [{name: lab, image: busybox}]}}}
END
kubectl wait notebook/lab --for=condition=Ready
kubectl exec lab-0 -- true || true
kubectl label notebook lab tier=gold
KUBE_EDITOR='sed -i.old s/gold/silver/' kubectl edit notebook lab
kubectl create secret generic db --from-literal=password=hunter2-hunter2
kubectl create deployment web --image=busybox
kubectl scale deployment web --replicas=2
kubectl rollout status deployment/web
kubectl delete --wait=false "$(kubectl get pods -l app=web -o name | head -n 1)"
kubectl patch notebook lab --type=json -p '[{"op": "add", "path": "/metadata/annotations/kubeflow-resource-stopped", "value": "now"}]'
kubectl delete notebook lab
exit 7
