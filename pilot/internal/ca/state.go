package ca

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// StateSecret records the CA in force. Without it, a replica that started in mid-rotation would
// know neither the outgoing key nor the outgoing root.
const StateSecret = "fairway-ca-state"

const (
	stateType    = "fairway.io/ca-state"
	stateKey     = "rotation.json"
	stateVersion = 1
)

type storedState struct {
	Version int          `json:"version"`
	Origin  string       `json:"origin"`
	Roots   []storedRoot `json:"roots"`
}

type storedRoot struct {
	Certificate []byte    `json:"certificate"` // DER
	Since       time.Time `json:"since"`
	NeededUntil time.Time `json:"neededUntil,omitzero"`
}

func (s *state) encode() (map[string][]byte, error) {
	stored := storedState{Version: stateVersion, Origin: s.origin}
	for _, root := range s.roots {
		stored.Roots = append(stored.Roots, storedRoot{root.certificate.Raw, root.since.UTC(), root.neededUntil.UTC()})
	}
	rotation, err := json.Marshal(stored)
	if err != nil {
		return nil, err
	}
	key, err := encodeKey(s.signer.key)
	if err != nil {
		return nil, err
	}
	return map[string][]byte{
		istioLayout.key:   key,
		istioLayout.chain: []byte(encodeCertificates(s.signer.chain...)),
		stateKey:          rotation,
	}, nil
}

// readState does not mind a signer that has expired: advance is what replaces it.
func readState(secret *corev1.Secret) (*state, error) {
	var stored storedState
	if err := json.Unmarshal(secret.Data[stateKey], &stored); err != nil {
		return nil, unreadable(secret, stateKey, err)
	}
	if stored.Version != stateVersion {
		return nil, unreadable(secret, stateKey, fmt.Errorf("version %d, but this release reads %d", stored.Version, stateVersion))
	}
	chain, err := ParseCertificates(secret.Data[istioLayout.chain])
	if err != nil {
		return nil, unreadable(secret, istioLayout.chain, err)
	}
	key, err := parseKeyFor(chain[0], secret.Data[istioLayout.key])
	if err != nil {
		return nil, unreadable(secret, istioLayout.key, err)
	}

	s := &state{origin: stored.Origin, signer: &signer{key: key, chain: chain}}
	for _, root := range stored.Roots {
		certificate, err := x509.ParseCertificate(root.Certificate)
		if err != nil {
			return nil, unreadable(secret, stateKey, err)
		}
		s.roots = append(s.roots, trustedRoot{certificate, root.Since, root.NeededUntil})
	}
	if s.find(s.signer.root()) == nil {
		return nil, unreadable(secret, stateKey, errors.New("the signer's root is not listed"))
	}
	return s, nil
}
