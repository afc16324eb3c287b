package testimage

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var hostPrograms = strings.Fields(`sh grep sed tar
	basename cat chmod chown cp cut date dd df dirname echo env false head id ln ls mkdir mkfifo mknod mv
	printenv printf pwd readlink rm rmdir seq sha256sum sleep sort stat stty tail tee test timeout touch tr true tty uname wc whoami yes`)

const (
	passwd = "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"
	group  = "root:x:0:\napp:x:1000:\nextra:x:2000:app\nnogroup:x:65534:\n"
)

// A layer is a tar file in the making. It keeps its first error.
type layer struct {
	out  *tar.Writer
	seen map[string]bool
	err  error
}

func rootFilesystem(tool string) ([]byte, error) {
	var out bytes.Buffer
	l := &layer{out: tar.NewWriter(&out), seen: map[string]bool{"/": true}}
	l.add("/tmp", tar.Header{Typeflag: tar.TypeDir, Mode: 0o1777}, nil)
	l.add("/root", tar.Header{Typeflag: tar.TypeDir, Mode: 0o700}, nil)
	l.add("/home/app", tar.Header{Typeflag: tar.TypeDir, Mode: 0o755, Uid: 1000, Gid: 1000}, nil)
	l.add("/usr/bin", tar.Header{Typeflag: tar.TypeSymlink, Linkname: "../bin"}, nil)
	l.add("/etc/passwd", tar.Header{Mode: 0o644}, []byte(passwd))
	l.add("/etc/group", tar.Header{Mode: 0o644}, []byte(group))
	l.addProgram("/bin/testtool", tool)

	copies := map[string]string{} // some hosts have one program under many names
	for _, name := range hostPrograms {
		program, err := exec.LookPath(name)
		if err == nil {
			program, err = filepath.EvalSymlinks(program)
		}
		if err != nil {
			return nil, err
		}
		if first, ok := copies[program]; ok {
			l.add("/bin/"+name, tar.Header{Typeflag: tar.TypeSymlink, Linkname: first}, nil)
			continue
		}
		copies[program] = name
		l.addProgram("/bin/"+name, program)
	}
	err := errors.Join(l.err, l.out.Close())
	return out.Bytes(), err
}

var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

func (l *layer) addProgram(name, program string) {
	l.addCopy(name, program)
	libraries, err := exec.Command("ldd", program).Output()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) { // it exits with 1 for a static program
		l.err = errors.Join(l.err, fmt.Errorf("list the libraries of %s: %w", program, err))
	}
	for _, match := range libraryPath.FindAllSubmatch(libraries, -1) {
		l.addCopy(string(match[1]), string(match[1]))
	}
}

func (l *layer) addCopy(name, file string) {
	if l.seen[name] {
		return
	}
	data, err := os.ReadFile(file)
	l.err = errors.Join(l.err, err)
	l.add(name, tar.Header{Mode: 0o755}, data)
}

func (l *layer) add(name string, header tar.Header, data []byte) {
	if l.seen[name] || l.err != nil {
		return
	}
	l.seen[name] = true
	l.add(path.Dir(name), tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}, nil)
	header.Name, header.Size = name[1:], int64(len(data))
	if l.err = l.out.WriteHeader(&header); l.err == nil {
		_, l.err = l.out.Write(data)
	}
}
