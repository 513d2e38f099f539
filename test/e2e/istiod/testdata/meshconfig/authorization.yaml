trustDomainAliases: [old.example]
