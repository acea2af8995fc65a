# A CRD and an object of its kind go in together, in one run.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: discounts.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names:
    kind: Discount
    plural: discounts
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [percent]
              properties:
                percent:
                  type: integer
                  minimum: 1
                  maximum: 100
---
apiVersion: shop.example.com/v1
kind: Discount
metadata:
  name: first-order
  namespace: shop
spec:
  percent: 10
