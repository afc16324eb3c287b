package named

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"

	"github.com/yawl-dev/yawl/internal/model/yamlfile"
	"github.com/yawl-dev/yawl/internal/named/keeper"
)

const maxConfig = 1 << 20

// A Config is the file of --config.
type Config struct {
	Nodes    []NodeConfig        `json:"nodes"`
	Ports    []Port              `json:"ports"`
	Folders  []keeper.Folder     `json:"folders"`
	Mirrors  map[string][]string `json:"mirrors"`
	Projects bool                `json:"projects"`

	// Images are archives, or names in the local Docker or Podman.
	Images []string `json:"images"`
	// Manifests are files, folders or URLs.
	Manifests []string `json:"manifests"`
}

// A NodeConfig is one node of a Config.
type NodeConfig struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
	Taints []Taint           `json:"taints"`
}

// ReadConfig refuses what it does not know. The paths in the file are relative to its folder.
func ReadConfig(file string) (*Config, error) {
	source, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	config, err := decodeConfig(source)
	if err == nil {
		err = config.check()
	}
	if err == nil {
		err = config.resolve(filepath.Dir(file))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return config, nil
}

func decodeConfig(source io.Reader) (*Config, error) {
	text, err := io.ReadAll(io.LimitReader(source, maxConfig+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxConfig {
		return nil, errors.New("a configuration may have up to 1 MiB: put objects in files of their own, and name those under manifests")
	}
	documents, err := yamlfile.Documents(text)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, errors.New("it is empty: see `yawl help config`, or write {} for a cluster with no ports, folders or mirrors")
	case len(documents) > 1:
		return nil, errors.New("a configuration is one document: put objects in files of their own, and name those under manifests")
	}
	const form = "a configuration has the lists nodes, ports, folders, images and manifests, and mirrors and projects: see `yawl help config`"
	config := new(Config)
	unknown, err := strictjson.UnmarshalStrict(documents[0], config)
	var mistyped *json.UnmarshalTypeError
	switch {
	case errors.As(err, &mistyped) && mistyped.Field != "":
		return nil, fmt.Errorf("%s cannot have a %s there: see `yawl help config`, and put quotes around a value that is text", mistyped.Field, mistyped.Value)
	case mistyped != nil:
		return nil, errors.New(form)
	case len(unknown) > 0:
		return nil, fmt.Errorf("%w: %s", unknown[0], form)
	}
	return config, err
}

func (c *Config) check() error {
	for i, node := range c.Nodes {
		if node.Name != "" && slices.ContainsFunc(c.Nodes[:i], func(earlier NodeConfig) bool { return earlier.Name == node.Name }) {
			return fmt.Errorf("two nodes have the name %q: rename one", node.Name)
		}
		if err := CheckLabels(node.Labels); err != nil {
			return fmt.Errorf("nodes[%d]: %w", i, err)
		}
	}
	for i, folder := range c.Folders {
		if folder.Host == "" || !path.IsAbs(folder.Node) || path.Clean(folder.Node) == "/" {
			return fmt.Errorf("folders[%d] needs a host path and an absolute node path, as in {host: ./src, node: /src}", i)
		}
	}
	for _, registry := range slices.Sorted(maps.Keys(c.Mirrors)) {
		for i, mirror := range c.Mirrors[registry] {
			// The value is not repeated, since it may hold a password.
			u, err := url.Parse(mirror)
			if err != nil || !slices.Contains([]string{"http", "https"}, u.Scheme) || u.Host == "" || u.User != nil {
				return fmt.Errorf("mirror %d of %q must look like https://HOST[:PORT][/PATH]", i+1, registry)
			}
		}
	}
	if slices.Contains(c.Images, "") || slices.Contains(c.Manifests, "") {
		return errors.New("images or manifests has an empty entry: remove it")
	}
	return nil
}

// resolve makes paths absolute, and finds those that lead nowhere before anything starts.
func (c *Config) resolve(base string) error {
	find := func(path *string) error {
		full := *path
		if rest, ok := strings.CutPrefix(full, "~/"); ok {
			full = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(full) {
			full = filepath.Join(base, full)
		}
		full, err := filepath.Abs(full)
		if err == nil {
			_, err = os.Stat(full)
		}
		if err != nil {
			return fmt.Errorf("%w: paths are relative to the configuration's folder", err)
		}
		*path = full
		return nil
	}
	for i := range c.Folders {
		if err := find(&c.Folders[i].Host); err != nil {
			return err
		}
	}
	for i := range c.Images {
		_ = find(&c.Images[i]) // What is no file is the name of an image.
	}
	for i, manifest := range c.Manifests {
		if strings.HasPrefix(manifest, "https://") || strings.HasPrefix(manifest, "http://") {
			continue
		}
		if err := find(&c.Manifests[i]); err != nil {
			return err
		}
	}
	return nil
}

// Configure makes the spec say what the file does. A node that the file leaves out stays, with its volumes.
func (s *Spec) Configure(cluster string, c *Config) error {
	s.Ports, s.Folders, s.Mirrors, s.Server.Projects = nil, c.Folders, c.Mirrors, c.Projects
	for _, port := range c.Ports {
		s.Publish(port)
	}
	// The entries with no name stand, in order, for the nodes that no entry names.
	var unnamed []string
	for _, node := range s.Nodes {
		if !slices.ContainsFunc(c.Nodes, func(wanted NodeConfig) bool { return wanted.Name == node.Name }) {
			unnamed = append(unnamed, node.Name)
		}
	}
	for _, wanted := range c.Nodes {
		if wanted.Name == "" && len(unnamed) > 0 {
			wanted.Name, unnamed = unnamed[0], unnamed[1:]
		}
		if node := s.Node(wanted.Name); node != nil {
			node.Labels, node.Taints = wanted.Labels, wanted.Taints
		} else if _, err := s.AddNode(cluster, Node{Name: wanted.Name, Labels: wanted.Labels, Taints: wanted.Taints}); err != nil {
			return err
		}
	}
	return nil
}
