package spelling

import "testing"

func TestRemedy(t *testing.T) {
	names := []string{"hosts", "ports", "exportTo", "resolution"}
	for word, want := range map[string]string{
		"host":       `did you mean "hosts"?`,
		"prots":      `did you mean "ports"?`,
		"export_to":  `did you mean "exportTo"?`,
		"RESOLUTION": `did you mean "resolution"?`,
		"replicas":   "use one of hosts, ports, exportTo, resolution",
		"":           "use one of hosts, ports, exportTo, resolution",
	} {
		if got := Remedy(word, names); got != want {
			t.Errorf("Remedy(%q) = %q, want %q", word, got, want)
		}
	}
}
