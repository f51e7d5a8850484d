# kubectl apply -f deploy/kubernetes.yaml
# A namespace for the sandboxes, and an account with the least rights that the bot needs there.
apiVersion: v1
kind: Namespace
metadata:
  name: shellhand
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shellhand, namespace: shellhand}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: shellhand, namespace: shellhand}
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, create, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shellhand, namespace: shellhand}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: shellhand}
subjects:
  - {kind: ServiceAccount, name: shellhand, namespace: shellhand}
