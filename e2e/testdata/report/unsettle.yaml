apiVersion: unsettle.dev/v1
kind: Config
vars: {PRINT: ""}
controllers:
  - name: subject # it begins by logging its credentials
    command: [sh, -c, 'echo "my password is $PRINTED"; grep token: "$KUBECONFIG"; exec ../../../bin/subject']
    env: {PRINTED: "${PRINT}"}
deadline: 2s
