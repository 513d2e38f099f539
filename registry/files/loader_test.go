package files_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/fairway-mesh/fairway/registry/files"
)

// To read a pipe again would find it empty, or wait for ever for another writer.
func TestAPipeIsReadOnceHoweverItsPathIsWritten(t *testing.T) {
	for _, folder := range []string{"/dev/fd", "/dev/./fd"} {
		reader, writer, err := os.Pipe()
		must(t, err)
		t.Cleanup(func() { _ = reader.Close() })
		_, err = writer.WriteString(entry("a", 80))
		must(t, err)
		must(t, writer.Close())

		l := files.NewLoader(options(""))
		must(t, l.Add(fmt.Sprintf("%s/%d", folder, reader.Fd())))
		for range 2 {
			_, err := l.Refresh()
			must(t, err)
		}
		if records := l.Records(); len(records) != 1 || records[0].Value == nil {
			t.Errorf("in %s: got %v, want the entry", folder, records)
		}
	}
}
