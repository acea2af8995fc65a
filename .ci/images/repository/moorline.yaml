apps:
  wiki:
    paths: [plain/shop]
    namespace: wiki
