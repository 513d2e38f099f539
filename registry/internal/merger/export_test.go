package merger

// CrowdEveryHostname makes an empty registry treat each hostname that has an entry as crowded.
func (r *Registry) CrowdEveryHostname() { r.fewNamespaces = 0 }
