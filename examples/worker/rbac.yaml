---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: shop-worker
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: goalkeeper:taskhandler:shop:resize
  namespace: shop
rules:
- apiGroups:
  - goalkeeper.dev
  resources:
  - taskhandlers
  verbs:
  - list
  - watch
- apiGroups:
  - goalkeeper.dev
  resources:
  - tasks
  verbs:
  - list
  - watch
- apiGroups:
  - goalkeeper.dev
  resources:
  - tasks/status
  verbs:
  - patch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: goalkeeper:taskhandler:shop:resize
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: goalkeeper:taskhandler:shop:resize
subjects:
- kind: ServiceAccount
  name: shop-worker
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: goalkeeper:taskhandler:shop:receipt
  namespace: shop
rules:
- apiGroups:
  - goalkeeper.dev
  resources:
  - taskhandlers
  verbs:
  - list
  - watch
- apiGroups:
  - goalkeeper.dev
  resources:
  - tasks
  verbs:
  - list
  - watch
- apiGroups:
  - goalkeeper.dev
  resources:
  - tasks/status
  verbs:
  - patch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: goalkeeper:taskhandler:shop:receipt
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: goalkeeper:taskhandler:shop:receipt
subjects:
- kind: ServiceAccount
  name: shop-worker
  namespace: shop
