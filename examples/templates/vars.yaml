name: storefront
tag: "1.27"
image: "nginx:{{ tag }}"
regions:
  - {name: east, replicas: 3}
  - {name: west}
settings:
  currency: EUR
  features: [search, reviews]
