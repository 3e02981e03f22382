T = dict(wrows=4000, tr0=0.0, tr1=0.4, trmax=0.7, wit=2, pw=0.2, minrows=7, cap=1024, ratio=3.5, lo=2.5, ms=1000, per=12, kit=2, kit2=6, kbig=20,
 base=0.5, gmix=0.5, lam=0.05, rlam=0.2, floor=0.02, hfl=0.05, hc=1.0, hb=1.0, sw=0.2, glam=20, cglam=1.0, it=20, it2=12, cv=1, shr=1.0, rshr=0.0, lr=1.0, norm=0.0, kn=1.5, tol=1e-3, ic=0.5, icr=3.0)  # fmt: skip
