"""Reports on finished runs: comparing several, and looking into one."""
