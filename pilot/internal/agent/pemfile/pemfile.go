// Package pemfile reads and checks certificate material, so that a half-written or mistaken file
// never replaces a good one.
package pemfile

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// PollInterval is how often a file is read again. Polling copes with missing folders and swapped
// symlinks, and needs no inotify instance, of which a node's sidecars would share 128.
const PollInterval = time.Second

const (
	maxSize         = 4 << 20
	certificateType = "CERTIFICATE"
)

// Read returns a file's content. Paths come from mesh users, so it refuses devices, pipes and
// anything too large to be certificates.
func Read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", path)
	case info.Size() > maxSize:
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxSize>>20)
	}
	return os.ReadFile(path)
}

// Certificates returns the DER form of each certificate in text, of which there must be at least one.
func Certificates(text []byte) ([][]byte, error) {
	var certificates [][]byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certificateType {
			certificates = append(certificates, block.Bytes)
		}
	}
	switch {
	case len(certificates) != bytes.Count(text, []byte("-----BEGIN "+certificateType+"-----")):
		return nil, errors.New("a PEM certificate is cut short or damaged")
	case len(certificates) == 0:
		return nil, errors.New("no PEM certificate found")
	}
	return certificates, nil
}

// Roots is a set of trusted certificates. Equal sets have equal PEM, whatever order they came in.
type Roots struct {
	sorted [][]byte // DER
}

// ParseRoots reads a bundle, every certificate of which must be sound.
func ParseRoots(text []byte) (Roots, error) {
	certificates, err := Certificates(text)
	if err != nil {
		return Roots{}, err
	}
	for i, der := range certificates {
		if _, err := x509.ParseCertificate(der); err != nil {
			return Roots{}, fmt.Errorf("certificate %d: %w", i+1, err)
		}
	}
	return Roots{}.Union(Roots{certificates}), nil
}

// Union returns the roots that are in either set.
func (r Roots) Union(other Roots) Roots {
	all := slices.Concat(r.sorted, other.sorted)
	slices.SortFunc(all, bytes.Compare)
	return Roots{slices.CompactFunc(all, bytes.Equal)}
}

// Equal reports whether both sets hold the same roots.
func (r Roots) Equal(other Roots) bool { return slices.EqualFunc(r.sorted, other.sorted, bytes.Equal) }

// PEM returns the set as a bundle.
func (r Roots) PEM() []byte { return Encode(r.sorted) }

// Pool returns the set for use in verification.
func (r Roots) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(r.PEM())
	return pool
}

// Encode is the inverse of [Certificates].
func Encode(certificates [][]byte) []byte {
	var text []byte
	for _, der := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: certificateType, Bytes: der})...)
	}
	return text
}
