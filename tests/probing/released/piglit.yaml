piglit: [api@clgetdeviceinfo, program@*]
