trustDomain: shop.example
trustDomainAliases: [old.example]
connectTimeout: 4s
protocolDetectionTimeout: 2s
pathNormalization: {normalization: DECODE_AND_MERGE_SLASHES}
