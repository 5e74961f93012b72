"""Rows in the two forms of CSV that rocprofv3 writes."""

STATISTICS = """"CodeObj","Vaddr","Instruction","Hitcount","Latency","Stall","Idle","Source"
3,256,"; gemm",0,0,0,0,""
3,256,"s_waitcnt vmcnt(0)",4,8420,8400,12,"/src/gemm.py:41 -> /src/main.py:7"
"""
COUNTERS = """"Dispatch_Id","Kernel_Name","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp"
1,"f(int, int)","SQ_LDS_BANK_CONFLICT",1.28000000e+02,9007199254740993,9007199254742994
1,"f(int, int)","SQ_WAVES",4,9007199254740993,9007199254742994
"""
