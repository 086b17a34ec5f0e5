C     Diagram numbers are out of order and have gaps. Configuration 3
C     belongs to another subprocess.
      DATA (CONFSUB(I,1),I=1,1)/7/
      DATA (CONFSUB(I,2),I=1,1)/2/
      DATA (CONFSUB(I,3),I=1,1)/0/
      DATA (CONFSUB(I,4),I=1,1)/1/
      DATA (CONFSUB(I,5),I=1,1)/5/
      DATA (CONFSUB(I,6),I=1,1)/4/
