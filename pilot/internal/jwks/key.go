package jwks

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math/big"
	"slices"
	"strings"
)

// A key has the members of a JSON Web Key that Envoy reads. The checks here are at least as strict
// as Envoy's, and their errors quote nothing.
type key struct {
	Type      string `json:"kty"`
	ID        string `json:"kid,omitempty"`
	Use       string `json:"use,omitempty"`
	Algorithm string `json:"alg,omitempty"`
	Modulus   string `json:"n,omitempty"`
	Exponent  string `json:"e,omitempty"`
	Curve     string `json:"crv,omitempty"`
	X         string `json:"x,omitempty"`
	Y         string `json:"y,omitempty"`
	Secret    string `json:"k,omitempty"`
}

func (k key) String() string {
	text, _ := json.Marshal(k) // it has only strings
	return string(text)
}

var errAlgorithm = errors.New(`its "alg" is not one for signatures by such a key`)

func parseKey(raw json.RawMessage, symmetric bool) (clean key, err error) {
	var k key
	switch {
	case json.Unmarshal(raw, &k) != nil:
		err = errors.New("it is not a JSON Web Key")
	case k.Use != "" && k.Use != "sig":
		err = errors.New("it is not for signatures")
	case k.Type == "RSA":
		clean, err = k.rsa()
	case k.Type == "EC":
		clean, err = k.ecdsa()
	case k.Type == "OKP":
		clean, err = k.ed25519()
	case k.Type == "oct" && symmetric:
		clean, err = k.hmac()
	case k.Type == "oct":
		err = errors.New("it is a secret, which is taken only from a policy's own jwks")
	default:
		err = errors.New(`its "kty" is none of RSA, EC, OKP and oct`)
	}
	clean.Type, clean.ID, clean.Algorithm = k.Type, k.ID, k.Algorithm
	return clean, err
}

func (k key) rsa() (key, error) {
	n, e := new(big.Int).SetBytes(decode(k.Modulus)), new(big.Int).SetBytes(decode(k.Exponent))
	switch {
	case !slices.Contains([]string{"", "RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}, k.Algorithm):
		return key{}, errAlgorithm
	case n.BitLen() < 2048 || n.BitLen() > 8192 || n.Bit(0) == 0:
		return key{}, errors.New(`its "n" is not a modulus of 2048 to 8192 bits`)
	case !e.IsInt64() || e.Int64() != 3 && e.Int64() != 65537:
		return key{}, errors.New(`its "e" is neither 65537 nor 3`)
	}
	return key{Modulus: encode(n.Bytes()), Exponent: encode(e.Bytes())}, nil
}

var curves = []struct {
	elliptic.Curve
	algorithm string
}{{elliptic.P256(), "ES256"}, {elliptic.P384(), "ES384"}, {elliptic.P521(), "ES512"}}

func (k key) ecdsa() (key, error) {
	for _, curve := range curves {
		name, size := curve.Params().Name, (curve.Params().BitSize+7)/8
		if k.Curve != name && (k.Curve != "" || k.Algorithm != curve.algorithm) {
			continue
		}
		if k.Algorithm != "" && k.Algorithm != curve.algorithm {
			return key{}, errAlgorithm
		}
		x, y := padded(decode(k.X), size), padded(decode(k.Y), size)
		if _, err := ecdsa.ParseUncompressedPublicKey(curve.Curve, slices.Concat([]byte{4}, x, y)); err != nil {
			return key{}, errors.New(`its "x" and "y" are no point of its curve`)
		}
		return key{Curve: name, X: encode(x), Y: encode(y)}, nil
	}
	return key{}, errors.New(`its "crv" is none of P-256, P-384 and P-521`)
}

// padded gives a number its full size. Some issuers leave out leading zeros, and some add one.
func padded(number []byte, size int) []byte {
	number = new(big.Int).SetBytes(number).Bytes()
	return append(make([]byte, max(0, size-len(number))), number...)
}

func (k key) ed25519() (key, error) {
	x := decode(k.X)
	switch {
	case k.Algorithm != "" && k.Algorithm != "EdDSA":
		return key{}, errAlgorithm
	case k.Curve != "Ed25519" || len(x) != ed25519.PublicKeySize:
		return key{}, errors.New("it is not an Ed25519 key")
	}
	return key{Curve: k.Curve, X: encode(x)}, nil
}

func (k key) hmac() (key, error) {
	secret := decode(k.Secret)
	switch {
	case !slices.Contains([]string{"", "HS256", "HS384", "HS512"}, k.Algorithm):
		return key{}, errAlgorithm
	case len(secret) == 0:
		return key{}, errors.New(`its "k" is empty or not base64`)
	}
	return key{Secret: encode(secret)}, nil
}

var toURLAlphabet = strings.NewReplacer("+", "-", "/", "_", "=", "")

// decode takes base64 in either alphabet, padded or not, and returns nil for anything else.
func decode(text string) []byte {
	data, err := base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(text))
	if err != nil {
		return nil
	}
	return data
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }
