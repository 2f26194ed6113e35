package lineage

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

func describe(pid int) (name string, parent int, err error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return "", 0, err
	}
	defer windows.CloseHandle(snapshot)
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if int(entry.ProcessID) == pid {
			name = strings.TrimSuffix(windows.UTF16ToString(entry.ExeFile[:]), ".exe")
			return name, int(entry.ParentProcessID), nil
		}
	}
	return "", 0, err
}
