//go:build linux

package node

import (
	"path/filepath"

	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/yawl-dev/yawl/internal/node/csi"
	"github.com/yawl-dev/yawl/internal/node/device"
	"github.com/yawl-dev/yawl/internal/node/lifecycle"
	"github.com/yawl-dev/yawl/internal/node/plugin"
)

// openPlugins makes what plugins register with.
func (a *agent) openPlugins() {
	a.drivers = csi.New(a.env, csi.Config{
		Node: a.Name, Root: a.kubeletDir, Records: a.paths.csiRecords(), Run: a.paths.csiMarks(), Changed: a.driversChanged,
	})
	a.devices = device.New(device.Config{
		Sockets: filepath.Join(a.kubeletDir, "device-plugins"), Records: a.paths.devices(), Changed: a.devicesChanged, Log: a.log,
	})
}

func (a *agent) pluginRegistry() *plugin.Registry {
	return plugin.NewRegistry(a.env, filepath.Join(a.kubeletDir, "plugins_registry"), map[string]plugin.Handler{
		registration.CSIPlugin:    a.drivers.Register,
		registration.DevicePlugin: a.devices.Found,
	})
}

// driversChanged ends the back-off of pods whose volumes could not be set up or taken down.
func (a *agent) driversChanged() {
	for _, w := range a.pods.all() {
		w.retry(func(spec lifecycle.Spec, _ string) bool { return spec.Container == nil })
	}
}

func (a *agent) devicesChanged() {
	a.presence.Refresh()
	for _, w := range a.pods.all() {
		w.retry(func(_ lifecycle.Spec, reason string) bool { return reason == lifecycle.CreateContainerConfigError })
	}
}
