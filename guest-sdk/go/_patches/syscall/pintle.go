package syscall

import _ "unsafe"

// The file system is read-only, and has only the files that the build was given.

//pintle:at func Open(path string, openmode int, perm uint32)
//pintle:do return pintleOpen(path, openmode)

//pintle:at func Mkdir(path string, perm uint32)
//pintle:do return EROFS

//pintle:at func Stat(path string, st *Stat_t)
//pintle:do return pintleStat(path, st)

//pintle:at func Lstat(path string, st *Stat_t)
//pintle:do return pintleStat(path, st)

//pintle:at func Fstat(fd int, st *Stat_t)
//pintle:do if file := pintleOpenFiles[fd]; file != nil { return pintleStat(file.path, st) }

//pintle:at func Read(fd int, b []byte)
//pintle:do if file := pintleOpenFiles[fd]; file != nil { n := copy(b, file.unread); file.unread = file.unread[n:]; return n, nil }

//pintle:at func Close(fd int)
//pintle:do if pintleOpenFiles[fd] != nil { delete(pintleOpenFiles, fd); return nil }

//pintle:at func Getenv(key string)
//pintle:do pintleGetenv(key)

type pintleOpenFile struct {
	path   string
	unread []byte
}

var (
	pintleOpenFiles = map[int]*pintleOpenFile{}
	// Far above those of WASI.
	pintleLastDescriptor = 1 << 16
)

func pintleOpen(path string, mode int) (int, error) {
	contents, exists := pintleFile(path)
	switch {
	case mode&(O_CREAT|O_WRONLY|O_RDWR) != 0:
		return -1, EROFS
	case !exists:
		return -1, ENOENT
	}
	pintleLastDescriptor++
	pintleOpenFiles[pintleLastDescriptor] = &pintleOpenFile{path, contents}
	return pintleLastDescriptor, nil
}

func pintleStat(path string, stat *Stat_t) error {
	contents, exists := pintleFile(path)
	if !exists {
		return ENOENT
	}
	*stat = Stat_t{Filetype: FILETYPE_REGULAR_FILE, Nlink: 1, Size: uint64(len(contents)), Mode: 0o444}
	return nil
}

//go:linkname pintleFile pintle.file
func pintleFile(path string) (contents []byte, exists bool)

//go:linkname pintleGetenv pintle.getenv
func pintleGetenv(name string)
