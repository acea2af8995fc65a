# yaml-language-server: $schema=../../schemas/moorline.schema.json
apps:
  shop:
    paths: [../shop]
    timeout: 10m

  # Its objects are of a kind that the shop defines, so it follows the shop.
  campaign:
    paths: [campaign.yaml.j2]
    namespace: shop
    var:
      percent: 20
    needs: [shop]
