package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/registry/files"
)

func TestAFaultySecretIsNeverQuoted(t *testing.T) {
	const key = "c2VjcmV0IGtleQ"
	for name, fields := range map[string]string{
		"not base64":    "data: {tls.key: '!" + key + "'}",
		"not a map":     "data: " + key,
		"misspelt":      "date: {tls.key: " + key + "}",
		"not PEM":       "stringData: {tls.crt: " + key + ", tls.key: " + key + "}",
		"unclosed text": "data: {tls.key: '" + key + "}",
		"stray line":    "data:\n  tls.key: a\n  " + key + "\n  tls.crt: b",
	} {
		path := filepath.Join(t.TempDir(), "secret.yaml")
		if err := os.WriteFile(path, []byte("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n"+fields), 0o600); err != nil {
			t.Fatal(err)
		}
		records, err := files.Load(files.Options{Path: path})
		shown := fmt.Sprint(err)
		for _, record := range records {
			shown += fmt.Sprint(record.Problems, record.Value)
			if value, ok := record.Value.(*credential.Value); ok && value.PairFault == "" {
				t.Errorf("%s: it has no fault", name)
			}
		}
		if strings.Contains(shown, key) || err == nil && len(records) == 0 {
			t.Errorf("%s: want a fault that quotes nothing, got %s", name, shown)
		}
	}
}
