package rules

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

var absolutePath = lazily(`(?:^|[\s'"])/[\w./@+-]+`)

func pathsIn(text string) []string {
	return each(absolutePath().FindAllString(text, -1), func(found string) string { return strings.TrimRight(strings.Trim(found, " \t\n'\""), ".") })
}

// fileIn returns the last absolute path in a line of evidence, since the first may be that of the program itself.
func fileIn(evidence string) string {
	if files := pathsIn(evidence); files != nil {
		return files[len(files)-1]
	}
	return ""
}

// systemFolder reports whether a volume must not hide what an image has there.
func systemFolder(folder string) bool {
	return slices.Contains([]string{".", "/", "/etc", "/usr", "/var", "/bin"}, folder)
}

// mountAt returns the innermost mount that has a path, or nil.
func mountAt(c *container, file string) (inner *corev1.VolumeMount) {
	for i, mount := range c.VolumeMounts {
		if strings.HasPrefix(file+"/", strings.TrimSuffix(mount.MountPath, "/")+"/") && (inner == nil || len(mount.MountPath) > len(inner.MountPath)) {
			inner = &c.VolumeMounts[i]
		}
	}
	return inner
}

func volumeNamed(spec *corev1.PodSpec, name string) corev1.Volume {
	return find(spec.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// hiddenBy says which mount hides a file of the image, if any may.
func hiddenBy(c *container, file string) string {
	mount := mountAt(c, file)
	if mount == nil && !strings.Contains(file, "/") {
		mount = cmp.Or(mountAt(c, "/bin"), mountAt(c, "/usr/bin"), mountAt(c, "/usr/local/bin"))
	}
	if mount == nil {
		return ""
	}
	return fmt.Sprintf("volume %s is mounted at %s, and hides all that the image has there", mount.Name, mount.MountPath)
}

// editMount is editContainer for one mount.
func (s *Scene) editMount(c *container, mountPath string, f fix.Fix, change func(*corev1.VolumeMount)) fix.Fix {
	return s.editContainer(c, f, func(c *corev1.Container) {
		if i := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.MountPath == mountPath }); i >= 0 {
			change(&c.VolumeMounts[i])
		}
	})
}

// A mountedFile is a key of a ConfigMap or Secret, as a container sees it.
type mountedFile struct {
	path, key string
	source    snapshot.Object
	mount     corev1.VolumeMount
}

func (s *Scene) mountedFiles(c *container) (files []mountedFile) {
	for _, use := range where(snapshot.Uses(&c.pod.Spec), func(use snapshot.Use) bool { return use.Volume != "" }) {
		source, keys := s.keysOf(c.pod.Namespace, use.Secret, *use.Name)
		paths := keys
		if use.Keys != nil && source != nil {
			keys, paths = each(use.Keys, func(key *string) string { return *key }), use.Paths
		}
		for _, mount := range where(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == use.Volume }) {
			for i, key := range keys {
				switch mount.SubPath {
				case "":
					files = append(files, mountedFile{path.Join(mount.MountPath, paths[i]), key, source, mount})
				case paths[i]:
					files = append(files, mountedFile{mount.MountPath, key, source, mount})
				}
			}
		}
	}
	return files
}

var fileMisplaced = &Rule{
	Name: "file-misplaced",
	Doc:  "A program misses a file that is mounted in another folder or under another name, or that a mount hides.",
	check: onOutput(`(?i)no such file or directory|ENOENT|not found|does not exist`, func(p *pass, c *container, evidence string, _ []string) {
		file, files := path.Clean(fileIn(evidence)), p.mountedFiles(c)
		if c.ended == nil || file == "." || slices.ContainsFunc(files, func(f mountedFile) bool { return f.path == file }) {
			return
		}
		folder, name := path.Dir(file), path.Base(file)
		elsewhere := find(files, func(f mountedFile) bool { return path.Base(f.path) == name })
		beside := each(where(files, func(f mountedFile) bool { return path.Dir(f.path) == folder }), func(f mountedFile) string { return path.Base(f.path) })
		shared := cmp.Or(each(specContainers(&c.pod.Spec), func(other *corev1.Container) *corev1.VolumeMount { return mountAt(&container{Container: other}, file) })...)
		astray := find(c.VolumeMounts, func(m corev1.VolumeMount) bool { return resembles(m.MountPath, file) || resembles(m.MountPath, folder) })
		f := Finding{Shallow: true, Likely: true, Evidence: []string{evidence}}
		switch mount, meant := mountAt(c, file), nearest(name, beside); {
		case elsewhere.source != nil:
			f.Summary = fmt.Sprintf("Container %s looks for %s, but volume %s puts that file of %s at %s.", c.Name, file, elsewhere.mount.Name, ref(elsewhere.source), elsewhere.path)
			f.Fix = p.editMount(c, elsewhere.mount.MountPath, fix.Advise("Mount it at %s, or make the program read %s.", file, elsewhere.path), func(m *corev1.VolumeMount) {
				if m.SubPath == "" && !systemFolder(folder) && mount == nil && path.Dir(elsewhere.path) == path.Clean(m.MountPath) {
					m.MountPath = folder
				} else {
					m.MountPath, m.SubPath = file, cmp.Or(m.SubPath, strings.TrimPrefix(elsewhere.path, path.Clean(m.MountPath)+"/"))
				}
			})
		case meant != "":
			f.Summary = fmt.Sprintf("Container %s looks for %s, but the files mounted in %s are: %s.", c.Name, file, folder, list(beside))
			f.Fix = p.editContainer(c, fix.Advise("Make the program read %s, or rename that key to %s.", path.Join(folder, meant), name), replaceWord(file, path.Join(folder, meant)))
		case mount != nil:
			f.Summary = fmt.Sprintf("Container %s looks for %s, but %s.", c.Name, file, hiddenBy(c, file))
			f.Evidence = append(p.skipped(c, func(use snapshot.Use) bool { return use.Volume == mount.Name }), evidence, say("the files mounted there are %s", list(beside)))
			f.Fix = fix.Advise("Put %s in the volume. If it is a file of the image, mount the volume elsewhere, or single files with subPath.", name)
		case shared != nil:
			f.Summary = fmt.Sprintf("Container %s looks for %s, but only another container of the pod mounts volume %s at %s.", c.Name, file, shared.Name, shared.MountPath)
			f.Fix = p.editContainer(c, fix.Advise("Mount it there in this one too."), func(c *corev1.Container) { c.VolumeMounts = append(c.VolumeMounts, *shared) })
		case astray.Name != "":
			meant := file
			if !resembles(astray.MountPath, file) {
				meant = folder
			}
			f.Summary = fmt.Sprintf("Container %s looks for %s, but volume %s is mounted at %s.", c.Name, file, astray.Name, astray.MountPath)
			f.Fix = p.editMount(c, astray.MountPath, fix.Advise("Mount it at %s.", meant), func(m *corev1.VolumeMount) { m.MountPath = meant })
		default:
			return
		}
		p.report(f)
	}),
}

// resembles reports whether a volume may have been meant for another folder than its own.
func resembles(mountPath, folder string) bool {
	_, near := distance(path.Base(folder), path.Base(mountPath))
	return near && !systemFolder(folder)
}

var folderOverFile = &Rule{
	Name: "folder-over-file",
	Doc:  "A whole ConfigMap or Secret is mounted where one file was meant, for want of a `subPath`.",
	check: onContainer(func(p *pass, c *container) {
		if !c.failing() && !c.blocked() {
			return
		}
		evidence := c.complaint
		if !strings.Contains(strings.ToLower(evidence), "not a directory") {
			if evidence, _ = c.said(isFolder()); evidence == "" {
				return
			}
		}
		files := p.mountedFiles(c)
		for _, mount := range c.VolumeMounts {
			inside := where(files, func(f mountedFile) bool { return f.mount.MountPath == mount.MountPath && mount.SubPath == "" })
			name := path.Base(mount.MountPath)
			if inside == nil || !strings.Contains(evidence, mount.MountPath) && !slices.ContainsFunc(inside, func(f mountedFile) bool { return f.key == name }) {
				continue
			}
			meant := cmp.Or(intended(name, each(inside, func(f mountedFile) string { return path.Base(f.path) })), name)
			p.report(Finding{
				Summary:  fmt.Sprintf("Container %s needs a file at %s, but without a subPath all of %s is mounted there as a folder.", c.Name, mount.MountPath, ref(inside[0].source)),
				Evidence: []string{evidence},
				Fix:      p.editMount(c, mount.MountPath, fix.Advise("Set subPath to %s.", meant), func(m *corev1.VolumeMount) { m.SubPath = meant }),
			})
			return
		}
	}),
}

var isFolder = lazily(`(?i)is a directory|EISDIR`)

var scriptCannotRun = &Rule{
	Name: "script-cannot-run",
	Doc:  "A script from a ConfigMap has CRLF line ends, or its first line names an interpreter that the image lacks.",
	check: onContainer(func(p *pass, c *container) {
		if c.ended == nil || c.ended.ExitCode == 0 {
			return
		}
		for _, file := range p.mountedFiles(c) {
			config, ok := file.source.(*corev1.ConfigMap)
			if !ok || !slices.Contains(pathsIn(strings.Join(commandLine(c.Container), " ")), file.path) {
				continue
			}
			script := config.Data[file.key]
			first, rest, _ := strings.Cut(script, "\n")
			rewrite := func(advice, text string) fix.Fix {
				return fix.Fix{Advice: advice}.With(fix.Change(config, func(config *corev1.ConfigMap) { config.Data[file.key] = text }))
			}
			f := Finding{Via: via(config), Evidence: append(c.lastWords(), c.complaint)}
			said := strings.Join(f.Evidence, "\n")
			switch shebang := strings.HasPrefix(first, "#!"); {
			case strings.HasSuffix(first, "\r") && (shebang || path.Ext(file.path) == ".sh"):
				f.Summary = fmt.Sprintf("The lines of the script %s, from %s, end in CRLF as on Windows. The carriage return becomes part of each last word.", file.path, ref(config))
				f.Fix = rewrite("Save it with LF line ends.", strings.ReplaceAll(script, "\r", ""))
			case shebang && (strings.Contains(said, file.path+": no such file") || strings.Contains(said, file.path+": not found")):
				f.Summary = fmt.Sprintf("The script %s is there, but begins with %s, which the image %s does not have.", file.path, first, c.Image)
				if f.Fix = fix.Advise("Use an image that has that interpreter."); strings.HasSuffix(first, "bash") {
					f.Fix = rewrite("Run it with /bin/sh, or use an image that has bash.", "#!/bin/sh\n"+rest)
				}
			default:
				continue
			}
			if p.Workload(c.pod) != nil && f.Fix.Edits != nil {
				f.Fix = f.Fix.On(c.pod, "delete")
			}
			p.report(f)
			return
		}
	}),
}
