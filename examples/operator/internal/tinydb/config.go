// Package tinydb is a key-value server, just large enough to need an operator:
// it has data on a volume, settings, a password, and replicas that find their primary by name.
package tinydb

// Port is where a server listens.
const Port = 7000

// Where a server finds its files.
const (
	DataDir     = "/var/lib/tinydb"
	ConfigDir   = "/etc/tinydb/config"
	SecretDir   = "/etc/tinydb/secret"
	ConfigFile  = "config.json"
	PasswordKey = "password"
)

// Config is the content of ConfigFile.
type Config struct {
	// Primary is the URL that replicas follow.
	Primary       string `json:"primary"`
	MaxValueBytes int64  `json:"maxValueBytes"`
}
