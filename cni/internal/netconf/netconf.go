// Package netconf defines what the node agent leaves on disk for the plugin. Both are stored
// formats: a plugin of one release must read what an agent of another wrote.
package netconf

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/fairway-mesh/fairway/cni/internal/member"
)

// PluginType is the plugin's name in a chain, and the name of its binary.
const PluginType = "fairway-cni"

// An Entry is the plugin's element in the node's chain.
type Entry struct {
	Type string `json:"type"`
	// Socket is where the node agent listens.
	Socket string `json:"socket"`
	// Credentials is the path of a file of [Credentials].
	Credentials string `json:"credentials"`
	member.Scope
}

// Credentials let the plugin read pods and namespaces while the agent is away.
type Credentials struct {
	Server     string `json:"server"`
	ServerName string `json:"serverName,omitempty"`
	// CA holds PEM certificates. If it is empty, the node's own roots are trusted.
	CA    string `json:"ca,omitempty"`
	Token string `json:"token"`
}

// ReadCredentials reads the file that an [Entry] names.
func ReadCredentials(path string) (credentials Credentials, err error) {
	stored, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, err
	}
	if err := json.Unmarshal(stored, &credentials); err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", path, err)
	}
	return credentials, nil
}
