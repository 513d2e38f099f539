package ca

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func with(data map[string][]byte, key, value string) map[string][]byte {
	data = maps.Clone(data)
	data[key] = []byte(value)
	return data
}

func TestLayouts(t *testing.T) {
	root := newCA("root", nil, year)
	leafCA := newCA("second", newCA("first", root, year), year)
	sec1 := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(root.key.(*ecdsa.PrivateKey)))})
	parameters := pem.EncodeToMemory(&pem.Block{Type: "EC PARAMETERS", Bytes: []byte{0}})
	for name, c := range map[string]struct {
		data map[string][]byte
		want *signer
	}{
		"two intermediates":        {cacerts(leafCA), leafCA},
		"chain in another order":   {with(cacerts(leafCA), "cert-chain.pem", encodeCertificates(root.root(), leafCA.chain[1])), leafCA},
		"self-signed, no root key": {with(with(cacerts(root), "root-cert.pem", ""), "cert-chain.pem", "\n"), root},
		"key from openssl ecparam": {with(cacerts(root), "ca-key.pem", string(parameters)+string(sec1)), root},
		"comments and CRLF":        {with(cacerts(root), "root-cert.pem", "# ours\r\n"+strings.ReplaceAll(encodeCertificates(root.root()), "\n", "\r\n")), root},
		"cert-manager": {map[string][]byte{
			"tls.crt": []byte(encodeCertificates(leafCA.intermediates()...)),
			"tls.key": must(encodeKey(leafCA.key)),
			"ca.crt":  []byte(encodeCertificates(root.root())),
		}, leafCA},
	} {
		got, err := readSource(&corev1.Secret{Data: c.data}, time.Now())
		if err != nil || !got.signer.equal(c.want) || got.roots.PEM() != encodeCertificates(root.root()) {
			t.Errorf("%s: not read as the CA it is: %v", name, err)
		}
	}
}

func TestFaultsNameTheirKey(t *testing.T) {
	root := newCA("root", nil, year)
	good, rootPEM := cacerts(newCA("intermediate", root, year)), encodeCertificates(root.root())
	leaf, _, err := root.sign(leafRequest{key: newKey().Public(), lifetime: time.Hour}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string]map[string][]byte{
		"key ca-cert.pem: no PEM certificate":               nil,
		"is not a CA that may sign":                         with(good, "ca-cert.pem", encodeDER(leaf)),
		"key ca-key.pem: no unencrypted PEM":                with(good, "ca-key.pem", ""),
		"key ca-key.pem: the key does not belong":           with(good, "ca-key.pem", string(must(encodeKey(newKey())))),
		"key cert-chain.pem: PEM block 1 is a PRIVATE KEY":  with(good, "cert-chain.pem", string(good["ca-key.pem"])),
		"key root-cert.pem: an intermediate CA needs its":   with(good, "root-cert.pem", ""),
		"key root-cert.pem: only 1 of 2 PEM blocks":         with(good, "root-cert.pem", rootPEM+rootPEM[:100]),
		"does not lead through cert-chain.pem to a root in": with(good, "root-cert.pem", encodeCertificates(newCA("other", nil, year).root())),
		"has expired": cacerts(newCA("intermediate", root, -time.Minute)),
	} {
		if _, err := readSource(&corev1.Secret{Data: data}, time.Now()); !isUnreadable(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	since := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	secret := must(newSelfSignedSecret("cluster.local", since))
	keys := slices.Sorted(maps.Keys(secret.Data))
	if want := []string{"ca-cert.pem", "ca-key.pem", "cert-chain.pem", "key.pem", "root-cert.pem"}; secret.Type != "istio.io/ca-root" || !slices.Equal(keys, want) {
		t.Errorf("the self-signed Secret has type %s and keys %v", secret.Type, keys)
	}

	signer := must(readSource(secret, since)).signer
	rotation := `{"version":1,"origin":"cacerts","roots":[{"certificate":"` + base64.StdEncoding.EncodeToString(signer.root().Raw) +
		`","since":"2030-01-02T03:04:05Z","neededUntil":"2030-01-03T03:04:05Z"}]}`
	stored := map[string][]byte{"ca-key.pem": secret.Data["ca-key.pem"], "cert-chain.pem": secret.Data["ca-cert.pem"], "rotation.json": []byte(rotation)}
	want := &state{origin: "cacerts", signer: signer, roots: []trustedRoot{{signer.root(), since, since.Add(24 * time.Hour)}}}
	if got, err := readState(&corev1.Secret{Data: stored}); err != nil || !want.equal(got) || !maps.EqualFunc(must(want.encode()), stored, bytes.Equal) {
		t.Errorf("the state is not stored as documented: %v", err)
	}
	newer := with(stored, "rotation.json", strings.Replace(rotation, `"version":1`, `"version":2`, 1))
	if _, err := readState(&corev1.Secret{Data: newer}); !isUnreadable(err) {
		t.Errorf("a later release's state: got %v", err)
	}
}

func FuzzParseCertificates(f *testing.F) {
	root := encodeCertificates(newCA("root", nil, year).root())
	for _, seed := range []string{"", root, root + root, root[:200], "-----BEGIN X-----\n-----END X-----\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		certificates, err := ParseCertificates(text)
		if err != nil {
			return
		}
		bundle := newBundle(certificates).PEM()
		if again, err := ParseCertificates([]byte(bundle)); err != nil || newBundle(again).PEM() != bundle {
			t.Errorf("its bundle does not read back: %v", err)
		}
	})
}

func FuzzParseIdentity(f *testing.F) {
	for _, seed := range []string{"", "spiffe://td/ns/a/sa/b", "spiffe://td/ns/a/sa/b/c", "spiffe://td/ns//sa/b", "spiffe://td/ns/../sa/b%2F"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if identity, err := ParseIdentity(text); err == nil && identity.String() != text {
			t.Errorf("%q was read as %s", text, identity)
		}
	})
}
